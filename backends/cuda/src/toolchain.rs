//! Builds a `.cu` file into a program, in a temporary folder.

use std::{
    env,
    ffi::OsString,
    fs,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use itertools::Itertools;
use tempfile::TempDir;

use crate::{error::RunError, fixed_text::LOCAL_GROUP};

const EMULATOR_FILES: &[(&str, &str)] = &[
    ("emulator.h", include_str!("../emulator/emulator.h")),
    ("sanitizers.h", include_str!("../emulator/sanitizers.h")),
    ("scheduler.h", include_str!("../emulator/scheduler.h")),
    ("stream.h", include_str!("../emulator/stream.h")),
    ("machine.h", include_str!("../emulator/machine.h")),
    ("runtime.h", include_str!("../emulator/runtime.h")),
    ("device.h", include_str!("../emulator/device.h")),
    ("events.h", include_str!("../emulator/events.h")),
    ("system.h", include_str!("../emulator/system.h")),
    ("network.h", include_str!("../emulator/network.h")),
    ("nccl.h", include_str!("../emulator/nccl.h")),
];

/// An error shows only this many lines from the compiler, since the first ones say the most.
const LOG_LINES: usize = 30;

pub struct Toolchain {
    /// The environment variable that can name the compiler.
    variable: &'static str,
    default_compiler: &'static str,
    /// What a user who lacks the compiler should install.
    package: &'static str,
    is_emulated: bool,
    flags: Vec<String>,
}

/// The program is deleted when this is dropped.
pub struct Executable {
    folder: TempDir,
}

impl Toolchain {
    /// Builds for the emulator, with `$CXX` or else `c++`.
    pub fn emulator() -> Toolchain {
        let toolchain = Toolchain {
            variable: "CXX",
            default_compiler: "c++",
            package: "a C++17 compiler",
            is_emulated: true,
            flags: vec![],
        };
        // A fused multiply-add would change the bits.
        toolchain.with(&["-O1", "-ffp-contract=off"])
    }

    /// Builds with `$NVCC` or else `nvcc`, for sm_80 and sm_90, and with PTX that later GPUs compile
    /// for themselves.
    pub fn nvcc(links_nccl: bool) -> Toolchain {
        Toolchain::bare_nvcc().with(&[
            "-gencode=arch=compute_80,code=sm_80",
            "-gencode=arch=compute_90,code=[sm_90,compute_90]",
            if links_nccl {
                "-lnccl"
            } else {
                "-DKANGA_NCCL=0"
            },
        ])
    }

    /// Builds with NCCL, and only for the GPUs that this machine has, which takes half the time.
    pub fn nvcc_for_this_machine() -> Toolchain {
        Toolchain::bare_nvcc().with(&["-arch=native", "-lnccl"])
    }

    fn bare_nvcc() -> Toolchain {
        Toolchain {
            variable: "NVCC",
            default_compiler: "nvcc",
            package: "the CUDA toolkit",
            is_emulated: false,
            flags: vec!["-O2".into()],
        }
    }

    /// Adds flags for the compiler. They override earlier ones.
    pub fn with(mut self, flags: &[&str]) -> Toolchain {
        self.flags.extend(flags.iter().map(|&flag| flag.into()));
        self
    }

    /// Builds the text `main`, which can include `cuda_file` as `schedule.cu`, and `local_group.h`.
    pub fn build(&self, cuda_file: &[u8], main: &str) -> Result<Executable, RunError> {
        let executable = Executable {
            folder: tempfile::Builder::new().prefix("kanga").tempdir()?,
        };
        let folder = executable.folder.path();
        fs::write(folder.join("schedule.cu"), cuda_file)?;
        fs::write(folder.join("local_group.h"), LOCAL_GROUP)?;
        fs::write(folder.join("main.cu"), main)?;

        let mut command = Command::new(self.compiler());
        if self.is_emulated {
            for (name, text) in EMULATOR_FILES {
                fs::write(folder.join(name), text)?;
            }
            command.arg("-include").arg(folder.join("emulator.h"));
            command.args(["-x", "c++"]);
        }
        command.arg("-std=c++17").arg(folder.join("main.cu"));
        command.arg("-o").arg(executable.path());
        command.args(&self.flags).stdin(Stdio::null());
        tracing::info!(?command, "building the CUDA file");

        let compiler = self.compiler().to_string_lossy().into_owned();
        match command.output() {
            Ok(output) if output.status.success() => Ok(executable),
            Ok(output) => Err(RunError::Build {
                compiler,
                log: complaints(&output),
            }),
            Err(cause) => Err(RunError::NoCompiler {
                compiler,
                what: self.package,
                variable: self.variable,
                cause,
            }),
        }
    }

    fn compiler(&self) -> OsString {
        match env::var_os(self.variable) {
            Some(name) if !name.is_empty() => name,
            _ => self.default_compiler.into(),
        }
    }
}

impl Executable {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("program")
    }
}

fn complaints(output: &Output) -> String {
    if output.stderr.is_empty() {
        return output.status.to_string();
    }
    let log = String::from_utf8_lossy(&output.stderr);
    log.lines().take(LOG_LINES).join("\n")
}
