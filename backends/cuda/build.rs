//! With the feature `loader`, compiles the host's part of the runtime. That needs nothing of CUDA.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "loader")]
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rerun-if-changed=loader");
        println!("cargo::rerun-if-changed=runtime");
        cc::Build::new()
            .cpp(true)
            .std("c++17")
            .opt_level(2)
            .flag("-fvisibility=hidden")
            .file("loader/loader.cpp")
            .compile("kanga_loader");
    }
}
