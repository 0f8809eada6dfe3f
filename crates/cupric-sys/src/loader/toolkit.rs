//! Loads a library other than the driver, together with those it needs.

use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use super::installation::Installation;
use super::os::{self, Module};
use super::search::{self, Candidate, Refusal, Search};
use super::{driver, parts};
use crate::{Component, Library, LoadError};

/// What was loaded for each component and requested major.
static LOADED: Mutex<Vec<(&Component, Option<u32>, Library)>> = Mutex::new(Vec::new());

pub(crate) fn load(
    component: &'static Component,
    major: Option<u32>,
) -> Result<Library, LoadError> {
    // Held throughout, so that no search sees a file that another is only trying out.
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((.., library)) = loaded
        .iter()
        .find(|entry| ptr::eq(entry.0, component) && entry.1 == major)
    {
        return Ok(*library);
    }
    let library = find(component, major)?;
    loaded.push((component, major, library));
    Ok(library)
}

fn find(component: &Component, requested: Option<u32>) -> Result<Library, LoadError> {
    let name = component.name;
    let mut search = Search::new(name)?;
    let newest_runnable = requested
        .or_else(|| Some(driver::library().ok()?.cuda_major()))
        .unwrap_or(u32::MAX);
    let builds = component
        .builds
        .iter()
        .filter(|build| requested.is_none_or(|major| major == build.major));
    let files: Vec<(u32, &str)> = builds
        .clone()
        .filter_map(|build| Some((build.major, component.file(build.major)?)))
        .collect();
    let advised = builds.clone().find(|build| build.major <= newest_runnable);
    let Some(advised) = advised.filter(|_| !files.is_empty()) else {
        let cuda = requested
            .map(|major| format!(" for CUDA {major}"))
            .unwrap_or_default();
        return Err(LoadError::new(format!(
            "there is no known build of {name}{cuda} on {}",
            std::env::consts::OS
        )));
    };

    let found = search.find(&files, |major, candidate| match candidate {
        _ if major <= newest_runnable => open(component, major, candidate),
        Candidate::File(path) if component.names_its_major(major) => Err(Refusal::of(
            path,
            format!("it is for CUDA {major}, but the driver runs CUDA {newest_runnable}"),
        )),
        _ => Err(Refusal::Absent),
    });
    found.ok_or_else(|| {
        let runnable = files.iter().filter(|(major, _)| *major <= newest_runnable);
        let mut names: Vec<&str> = runnable.map(|(_, file)| *file).collect();
        names.dedup();
        search.failure(
            &names,
            &format!("Install it with `pip install {}`", advised.package),
        )
    })
}

fn open(component: &Component, major: u32, candidate: &Candidate) -> Result<Library, Refusal> {
    // Only by opening a name can we learn which installation the system loader takes it from.
    let (path, opened) = match candidate {
        Candidate::File(path) => (path.clone(), None),
        Candidate::Name(_) => {
            let module = search::open(candidate)?;
            (module.location().to_owned(), Some(module))
        }
    };
    let refuse = |reason| Refusal::of(&path, reason);
    let installation = Installation::of(&path);
    if !component.names_its_major(major) {
        let majors = installation.majors(component);
        if let Some(other) = majors.first().filter(|_| !majors.contains(&major)) {
            return Err(refuse(format!("it is part of CUDA {other}, not {major}")));
        }
    }

    let mut needs = Vec::new();
    list_needs(component, major, &mut needs);
    let mut companions = Vec::new();
    let mut lacking = Vec::new();
    for file in needs {
        match open_companion(&installation, file).map_err(refuse)? {
            Some(companion) => companions.push(companion),
            None => lacking.push(file),
        }
    }
    let module = opened.map_or_else(|| search::open(candidate), Ok)?;
    if let Some(other) = lacking.into_iter().find_map(Module::already_loaded) {
        return Err(refuse(format!(
            "it would use {}, from another installation",
            other.path().display()
        )));
    }
    for file in parts::of(component, &module) {
        // A link to the library may have been made without links to its parts.
        let is_here = installation.find(&file).is_some();
        let home = Installation::of(if is_here { &path } else { module.path() });
        let part = open_companion(&home, &file).map_err(refuse)?;
        companions.push(part.ok_or_else(|| refuse(format!("its part {file} is missing")))?);
    }
    // Some libraries open a companion by name only when they first use it.
    mem::forget(companions);
    Ok(Library::keep(component.name, major, module))
}

/// The installation's copy of `file`, or else the one that the process has.
fn open_companion(installation: &Installation, file: &str) -> Result<Option<Module>, String> {
    match (installation.find(file), Module::already_loaded(file)) {
        (Some(own), Some(other)) if other.path() != os::real_path(&own) => {
            let (own, other) = (own.display(), other.path().display());
            Err(format!(
                "it needs {own}, but the process already has {other}"
            ))
        }
        // Opened first, it is the copy that the system loader binds the library to.
        (Some(own), _) => Module::open(&own)
            .map(Some)
            .map_err(|cause| format!("it needs {file}, which failed to load: {cause}")),
        (None, loaded) => Ok(loaded),
    }
}

/// Adds the file names of all that `component` needs, each after its own needs.
fn list_needs(component: &Component, major: u32, files: &mut Vec<&'static str>) {
    for need in component.needs {
        list_needs(need, major, files);
        if let Some(file) = need.file(major).filter(|file| !files.contains(file)) {
            files.push(file);
        }
    }
}
