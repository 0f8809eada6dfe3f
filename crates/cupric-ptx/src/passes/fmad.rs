//! Fuses float multiplies and adds, for `#[kernels(fmad)]`.
//!
//! Leaving that to `ptxas` would let a kernel's specialised entry round differently from its generic
//! one.

use std::collections::{BTreeMap, HashSet};

use crate::analysis::Origins;
use crate::{Builder, Function, Instruction, Operand, Space, Statement, Type, Variable};

/// Replaces each sum or difference of a product by an `fma`. `may_fuse` says for each statement
/// whether it may take part, if that is known. It must be known of the sum or of the product.
pub fn fuse_multiply_adds(function: &mut Function, may_fuse: &[Option<bool>]) {
    let (body, origins) = (&function.body, Origins::of(&function.body));
    let unknown =
        (function.instructions()).filter(|one| one.destination().is_none() && !one.is("st"));
    let maybe_written: HashSet<_> = unknown.flat_map(Instruction::names).collect();
    let fusable = |at: usize, names: &[&str]| {
        let instruction = body[at]
            .instruction()
            .filter(|_| may_fuse[at] != Some(false))?;
        let (name, rest) = instruction.opcode.split_once('.')?;
        let is_plain = ["rn.f32", "rn.f64"].contains(&rest) && instruction.operands.len() == 3;
        (is_plain && names.contains(&name)).then_some(instruction)
    };
    let (mut replacements, mut declarations) = (BTreeMap::new(), BTreeMap::new());
    for (at, sum) in (0..body.len()).filter_map(|at| Some((at, fusable(at, &["add", "sub"])?))) {
        if sum.operands[1] == sum.operands[2] {
            continue;
        }
        let product = |side: usize| {
            let name = sum.operands[1 + side]
                .name()
                .filter(|name| !maybe_written.contains(name))?;
            let &[writer] = origins.writers(at, name) else {
                return None;
            };
            // LLVM writes `2 * x` as `x + x`.
            let is_product =
                |one: &&Instruction| one.is("mul") || one.operands[1] == one.operands[2];
            let product = fusable(writer, &["mul", "add"]).filter(is_product);
            let product = product.filter(|one| one.guard.is_none())?;
            may_fuse[at].or(may_fuse[writer])?;
            Some((side, writer, product, product.types().next()?))
        };
        let Some((side, writer, product, ty)) = product(0).or_else(|| product(1)) else {
            continue;
        };
        // The multiplication keeps copies of its factors, which may change before the sum.
        let mut saving = Vec::new();
        let factors = [1, 2].map(|index| {
            let name = format!("%cupric_factor_{writer}_{index}");
            let factor = match (product.is("add") && index == 2, ty) {
                (true, Type::F32) => Operand::F32(2f32.to_bits()),
                (true, _) => Operand::F64(2f64.to_bits()),
                _ => product.operands[index].clone(),
            };
            let operands = [Operand::from(&*name), factor];
            saving.push(Instruction::new(format!("mov.{}", ty.name()), operands).into());
            declarations.insert(name.clone(), Variable::new(Space::Reg, ty, &name));
            Operand::Name(name)
        });
        saving.push(product.clone().into());
        replacements.insert(writer, saving);

        let ([a, b], mut code) = (factors, Builder::replacing(sum));
        let mut operands = [
            sum.operands[0].clone(),
            a,
            b,
            sum.operands[2 - side].clone(),
        ];
        if sum.is("sub") {
            let negated = &mut operands[if side == 0 { 3 } else { 1 }];
            *negated = code.value(ty, &format!("neg.{}", ty.name()), [negated.clone()]);
        }
        code.push(
            Instruction::new(format!("fma.rn.{}", ty.name()), operands).guarded(sum.guard.clone()),
        );
        replacements.insert(at, code.finish());
    }
    let mut indices = 0..;
    function.replace(|_| replacements.remove(&indices.next()?));
    (function.body).splice(..0, declarations.into_values().map(Statement::Variable));
}
