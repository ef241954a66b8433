//! The `rarebag` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rarebag::command::run(std::env::args_os()).into()
}
