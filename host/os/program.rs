//! Whether this code is part of the running program, or of a shared library that the program has loaded.

use std::ffi::c_void;
use std::mem::MaybeUninit;

/// If so, starting [`own_program`](super::own_program) would not start this code.
pub(crate) fn is_in_shared_library() -> bool {
    file_at(is_in_shared_library as *const c_void).is_some_and(|file| !is_the_program(&file))
}

/// None in a program that is linked statically.
#[expect(unsafe_code, reason = "neither std nor rustix has dladdr")]
fn file_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut file = MaybeUninit::uninit();
    // SAFETY: dladdr does not read at `address`, and has filled `file` unless it returns zero.
    unsafe { (libc::dladdr(address, file.as_mut_ptr()) != 0).then(|| file.assume_init()) }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither std nor rustix gives the program's headers")]
fn is_the_program(file: &libc::Dl_info) -> bool {
    // SAFETY: it takes no pointer.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    file_at(headers as *const c_void).is_none_or(|program| program.dli_fbase == file.dli_fbase)
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "only a Mach-O header says what kind of file it starts")]
fn is_the_program(file: &libc::Dl_info) -> bool {
    const MH_EXECUTE: u32 = 2;
    // SAFETY: a loaded file starts with its header, whose fourth word is its kind.
    unsafe { file.dli_fbase.cast::<u32>().add(3).read() == MH_EXECUTE }
}
