//! Declarations, with their state spaces and types.

use crate::Operand;

/// Defines an enum whose variants are PTX keywords.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`.", $word, "`")] $variant,)*
        }

        impl $name {
            /// The variant for a keyword, given without its dot.
            pub fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The keyword, without its dot.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

words! {
    /// The linkage of a function or a variable.
    Linkage { Visible "visible", Extern "extern", Weak "weak", Common "common", }
}

words! {
    /// A state space.
    Space { Reg "reg", Param "param", Local "local", Shared "shared", Global "global", Const "const", }
}

words! {
    /// A fundamental type.
    Type {
        Pred "pred", B8 "b8", B16 "b16", B32 "b32", B64 "b64", B128 "b128",
        U8 "u8", U16 "u16", U32 "u32", U64 "u64", S8 "s8", S16 "s16", S32 "s32", S64 "s64",
        F16 "f16", F16x2 "f16x2", Bf16 "bf16", Bf16x2 "bf16x2", F32 "f32", F64 "f64",
    }
}

impl Type {
    /// Whether the type is a float, or a pair of floats.
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::F16x2 | Self::Bf16 | Self::Bf16x2 | Self::F32 | Self::F64
        )
    }

    /// Whether the type is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// The size in bytes. A predicate counts as one byte.
    pub fn size(self) -> usize {
        match self {
            Self::Pred | Self::B8 | Self::U8 | Self::S8 => 1,
            Self::B16 | Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 2,
            Self::B32 | Self::U32 | Self::S32 | Self::F32 | Self::F16x2 | Self::Bf16x2 => 4,
            Self::B64 | Self::U64 | Self::S64 | Self::F64 => 8,
            Self::B128 => 16,
        }
    }
}

/// The declaration of a variable, a parameter or some registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The linking directive, such as `.visible`.
    pub linkage: Option<Linkage>,
    /// The state space.
    pub space: Space,
    /// The value of `.align`.
    pub align: Option<usize>,
    /// The element type.
    pub ty: Type,
    /// A parameter's `.ptr` attribute as written, or an empty string.
    pub pointer: String,
    /// The name, or the common prefix of the registers' names.
    pub name: String,
    /// The 4 of `%r<4>`, which declares `%r0` to `%r3`.
    pub count: Option<u32>,
    /// An array's lengths. An unspecified length is 0.
    pub dimensions: Vec<usize>,
    /// The initializer after `=`.
    pub initializer: Option<Operand>,
}

impl Variable {
    /// A scalar.
    pub fn new(space: Space, ty: Type, name: impl Into<String>) -> Self {
        Self {
            linkage: None,
            space,
            align: None,
            ty,
            pointer: String::new(),
            name: name.into(),
            count: None,
            dimensions: Vec::new(),
            initializer: None,
        }
    }

    /// An array of bytes.
    pub fn bytes(space: Space, name: impl Into<String>, len: usize, align: usize) -> Self {
        Self {
            align: Some(align),
            dimensions: vec![len],
            ..Self::new(space, Type::B8, name)
        }
    }

    /// Whether a second module may have its own copy of the variable, since kernels leave nothing
    /// in it for later launches.
    pub(crate) fn can_be_copied(&self) -> bool {
        // Each launch fills the constant memory of the module that it runs. A private variable with
        // contents is one of rustc's constants, since the build refuses a mutable `static`.
        self.space != Space::Global
            || self.linkage.is_none() && (self.initializer.is_some() || self.size() <= 1)
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.ty.size() * self.dimensions.iter().product::<usize>()
    }

    /// The alignment in bytes: `.align`, or else the element's size.
    pub fn alignment(&self) -> usize {
        self.align.unwrap_or(self.ty.size())
    }
}
