//! Compiles kernels with NVRTC, which PyTorch's wheels and the CUDA toolkit both bring.

use std::{
    ffi::{CStr, CString, OsString, c_char, c_int, c_void},
    ptr,
    sync::LazyLock,
};

use kanga_ir::Protocol;

use super::{
    error::Error,
    library::{Library, function_table},
};
use crate::{
    fixed_text::{KERNEL, SETTINGS},
    kernel_type::KernelType,
};

type Program = *mut c_void;

function_table!(Nvrtc {
    fn nvrtcCreateProgram(
        *mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char
    );
    fn nvrtcVersion(*mut c_int, *mut c_int);
    fn nvrtcDestroyProgram(*mut Program);
    fn nvrtcAddNameExpression(Program, *const c_char);
    fn nvrtcCompileProgram(Program, c_int, *const *const c_char);
    fn nvrtcGetProgramLogSize(Program, *mut usize);
    fn nvrtcGetProgramLog(Program, *mut c_char);
    fn nvrtcGetLoweredName(Program, *const c_char, *mut *const c_char);
    fn nvrtcGetCUBINSize(Program, *mut usize);
    fn nvrtcGetCUBIN(Program, *mut c_char);
});

const NAMES: [&str; 2] = ["libnvrtc.so.13", "libnvrtc.so.12"];

/// NVIDIA's wheels put NVRTC in one of these, seen from the folder of NCCL.
const FOLDERS_OF_WHEELS: [&str; 2] = ["../../cu13/lib", "../../cuda_nvrtc/lib"];

/// The machine code of some kernels. A driver may be too old for NVRTC's PTX, but not for this.
pub struct Compiled {
    pub cubin: Vec<u8>,
    /// The symbol of each kernel that was asked for.
    pub(super) symbols: Vec<CString>,
}

/// Compiles one instance of the kernel for a compute capability, such as 90. It needs no GPU.
pub fn compile_kernel(
    kernel_type: KernelType,
    protocol: Protocol,
    capability: u32,
) -> Result<Compiled, Error> {
    let format = kernel_type.format();
    let operator = kernel_type.operator();
    let name = format!("kernel<{format}, {operator}, Protocol::{protocol}>");
    compile(false, &[&name], capability)
}

/// Compiles the small kernels that do not depend on a call's type.
pub(super) fn compile_helpers(names: &[&str], capability: u32) -> Result<Compiled, Error> {
    compile(true, names, capability)
}

fn compile(has_helpers: bool, names: &[&str], capability: u32) -> Result<Compiled, Error> {
    if capability < 80 {
        return Err(Error(format!(
            "the kernels need compute capability 8.0 or later, and this GPU has {}.{}",
            capability / 10,
            capability % 10
        )));
    }
    let mut source = format!("#define KANGA_NCCL {}\n{SETTINGS}", u8::from(has_helpers));
    source += &KERNEL.concat();
    if has_helpers {
        source += include_str!("../../loader/samples.cuh");
    }
    source += "using namespace kanga;\n";

    let compilation = Compilation::new(nvrtc()?, &c_string(&source))?;
    let names: Vec<CString> = names.iter().map(|name| c_string(name)).collect();
    compilation.run(&names, capability)?;
    compilation.result(&names)
}

fn nvrtc() -> Result<&'static Nvrtc, Error> {
    static NVRTC: LazyLock<Result<Nvrtc, Error>> = LazyLock::new(|| {
        let Some(library) = find_library() else {
            return Err(Error(format!(
                "NVRTC ({}) was not found: add its folder to LD_LIBRARY_PATH",
                NAMES.join(" or ")
            )));
        };
        let nvrtc = Nvrtc::load(library)
            .map_err(|name| Error(format!("NVRTC is too old: it has no {name}")))?;
        load_builtins(&nvrtc)?;
        Ok(nvrtc)
    });
    NVRTC.as_ref().map_err(Error::clone)
}

/// NVRTC opens a second library by its bare name, and the one in the wheel of CUDA 13.0 does not look
/// in its own folder for it. If that library is loaded already, the name finds it.
fn load_builtins(nvrtc: &Nvrtc) -> Result<(), Error> {
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the pointers are to locals.
    check(unsafe { (nvrtc.nvrtcVersion)(&mut major, &mut minor) })?;
    if let Some(path) = Library::path_of(nvrtc.nvrtcVersion as *const c_void) {
        // If it is not there, NVRTC may find it elsewhere, or else says that it is missing.
        Library::open(path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}")));
    }
    Ok(())
}

/// The program's own NVRTC comes first, and then the one beside its NCCL, since those two are known
/// to suit the driver.
fn find_library() -> Option<Library> {
    if let Some(loaded) = NAMES.iter().find_map(Library::if_loaded) {
        return Some(loaded);
    }
    let mut paths: Vec<OsString> = vec![];
    if let Some(nccl) = Library::if_loaded("libnccl.so.2")
        && let Some(nccl_path) = Library::path_of(nccl.find(c"ncclGetVersion"))
    {
        for (folder, name) in FOLDERS_OF_WHEELS.iter().zip(NAMES) {
            paths.push(nccl_path.with_file_name(folder).join(name).into());
        }
    }
    paths.extend(NAMES.map(OsString::from));
    paths.iter().find_map(Library::open)
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("the source has no zero")
}

struct Compilation {
    nvrtc: &'static Nvrtc,
    program: Program,
}

impl Compilation {
    fn new(nvrtc: &'static Nvrtc, source: &CStr) -> Result<Compilation, Error> {
        let mut program = ptr::null_mut();
        let name = c"kanga.cu".as_ptr();
        let none = ptr::null();
        // SAFETY: the strings end with a zero, and there are no headers.
        check(unsafe {
            (nvrtc.nvrtcCreateProgram)(&mut program, source.as_ptr(), name, 0, none, none)
        })?;
        Ok(Compilation { nvrtc, program })
    }

    fn run(&self, names: &[CString], capability: u32) -> Result<(), Error> {
        for name in names {
            // SAFETY: the program is alive, and the name ends with a zero.
            check(unsafe { (self.nvrtc.nvrtcAddNameExpression)(self.program, name.as_ptr()) })?;
        }
        let architecture = c_string(&format!("--gpu-architecture=sm_{capability}"));
        let options = [architecture.as_ptr(), c"--std=c++17".as_ptr()];
        let count = options.len() as c_int;
        // SAFETY: the program is alive, and the array has that many strings.
        if unsafe { (self.nvrtc.nvrtcCompileProgram)(self.program, count, options.as_ptr()) } == 0 {
            return Ok(());
        }
        let log = self.read(
            self.nvrtc.nvrtcGetProgramLogSize,
            self.nvrtc.nvrtcGetProgramLog,
        )?;
        let log = String::from_utf8_lossy(&log);
        Err(Error(format!(
            "NVRTC could not compile the kernel for sm_{capability}: {}",
            log.trim_end_matches(['\0', '\n'])
        )))
    }

    fn result(&self, names: &[CString]) -> Result<Compiled, Error> {
        let mut symbols = vec![];
        for name in names {
            let mut symbol = ptr::null();
            // SAFETY: on success, the symbol is a string that lasts as long as the program.
            unsafe {
                let find = self.nvrtc.nvrtcGetLoweredName;
                check(find(self.program, name.as_ptr(), &mut symbol))?;
                symbols.push(CStr::from_ptr(symbol).to_owned());
            }
        }
        let cubin = self.read(self.nvrtc.nvrtcGetCUBINSize, self.nvrtc.nvrtcGetCUBIN)?;
        Ok(Compiled { cubin, symbols })
    }

    fn read(
        &self,
        get_size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
        get_bytes: unsafe extern "C" fn(Program, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the program is alive, and the vector has the size that NVRTC asks for.
        unsafe {
            check(get_size(self.program, &mut size))?;
            let mut bytes = vec![0u8; size];
            check(get_bytes(self.program, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { (self.nvrtc.nvrtcDestroyProgram)(&mut self.program) };
    }
}

fn check(status: c_int) -> Result<(), Error> {
    match status {
        0 => Ok(()),
        _ => Err(Error(format!("NVRTC failed with status {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use kanga_ir::{Accumulate, DType, Op};

    use super::*;

    /// `.ci/cuda` compiles every kernel with nvcc. This shows that NVRTC takes the same text, with
    /// each kind of format and protocol.
    #[test]
    #[ignore = "needs NCCL and NVRTC"]
    fn the_kernels_compile_as_on_a_users_machine() {
        Library::open("libnccl.so.2").expect("NCCL is on the path");
        let kernel_types = [
            KernelType::copy(DType::U8),
            KernelType::reduction(DType::Bf16, Op::Sum, Accumulate::F32),
            KernelType::reduction(DType::F64, Op::Min, Accumulate::None),
            KernelType::reduction(DType::I64, Op::Avg, Accumulate::None),
        ];
        let protocols = [Protocol::Simple, Protocol::Ll, Protocol::Ll128];
        let mut capabilities = [80, 90, 100, 120].into_iter().cycle();
        let mut modules = vec![compile_helpers(&["compare_calls", "fill_samples"], 90).unwrap()];
        for (kernel_type, protocol) in iproduct!(kernel_types, protocols) {
            let capability = capabilities.next().unwrap();
            modules.push(compile_kernel(kernel_type, protocol, capability).unwrap());
        }
        for Compiled { cubin, symbols } in modules {
            assert!(cubin.starts_with(b"\x7fELF"));
            for symbol in symbols {
                let symbol = symbol.as_bytes_with_nul();
                assert!(cubin.windows(symbol.len()).any(|bytes| bytes == symbol));
            }
        }

        let refusal = |capability| compile_helpers(&[], capability).err().unwrap().0;
        assert!(refusal(75).contains("this GPU has 7.5"));
        assert!(refusal(999).contains("could not compile the kernel for sm_999"));
    }
}
