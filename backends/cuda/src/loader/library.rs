//! Shared libraries that are looked up at run time, and tables of their functions.

use std::{
    ffi::{CStr, CString, OsStr, c_char, c_void},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    ptr::NonNull,
};

/// Returns the address of the function with this name, or null.
pub type FindFunction = unsafe extern "C" fn(name: *const c_char) -> *mut c_void;

/// A library that stays loaded until the process ends.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

// SAFETY: the dynamic loader takes its handles from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Returns the library that has this name, loading it if need be. A name without a slash also
    /// matches a library that the program has loaded from a folder of its own, as PyTorch does.
    pub fn open(name: impl AsRef<OsStr>) -> Option<Library> {
        Library::open_with(name.as_ref(), 0)
    }

    pub fn if_loaded(name: impl AsRef<OsStr>) -> Option<Library> {
        Library::open_with(name.as_ref(), libc::RTLD_NOLOAD)
    }

    /// Returns the address of a symbol, or null.
    pub fn find(self, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is open, and the name ends with a zero.
        unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }
    }

    /// Returns the file of the library in which `address` lies.
    pub(super) fn path_of(address: *const c_void) -> Option<PathBuf> {
        // SAFETY: the structure holds only pointers, and `dladdr` takes any address. The name that
        // it gives lasts as long as its library.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
                return None;
            }
            Some(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
        }
    }

    fn open_with(name: &OsStr, flags: i32) -> Option<Library> {
        let name = CString::new(name.as_bytes()).ok()?;
        // SAFETY: the name ends with a zero, and only NVIDIA's libraries are opened.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) };
        NonNull::new(handle).map(Library)
    }
}

/// Declares a struct with a field for each function, all of which return a status. Its `load`
/// returns the name of the first function that the library lacks.
macro_rules! function_table {
    ($table:ident { $(fn $name:ident($($parameter:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,)*
        }

        impl $table {
            fn load(library: $crate::loader::library::Library) -> Result<$table, &'static str> {
                Ok($table {$($name: {
                    let name = std::ffi::CString::new(stringify!($name)).expect("it has no zero");
                    let address = library.find(&name);
                    if address.is_null() {
                        return Err(stringify!($name));
                    }
                    // SAFETY: the table gives each function the type that NVIDIA's header does.
                    unsafe {
                        std::mem::transmute::<
                            *mut std::ffi::c_void,
                            unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,
                        >(address)
                    }
                },)*})
            }
        }
    };
}
pub(super) use function_table;
