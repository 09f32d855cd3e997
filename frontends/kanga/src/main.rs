fn main() -> std::process::ExitCode {
    kanga::command::main(std::env::args_os()).into()
}
