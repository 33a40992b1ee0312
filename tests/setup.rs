//! The first `make up` on a new machine, and recovery from an interrupted `reset`.
//!
//! `make` and the scripts run in a copy of the checkout. Mock programs on `PATH` record their arguments.

use quadrille::runtime::{find_checkout, run_command};
use std::{
    fs,
    net::TcpListener,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const COPIED_FILES: [&str; 5] = [
    ".gitattributes",
    "Makefile",
    "docker-compose.yml",
    "infra/compose",
    "infra/select-runtime",
];
/// The only real programs on the mock machine's `PATH`.
const REAL_PROGRAMS: [&str; 6] = ["dirname", "grep", "make", "rm", "sh", "touch"];
const PORT_OFFSET: u16 = 12_500;

/// A mock of `docker` that stores each volume as a file. `compose down` fails while the file `interrupt` exists.
const DOCKER_WITH_VOLUMES: &str = r#"case "$1 $2" in
  "volume create") touch "$3" ;;
  "volume inspect") [ -e "$3" ] ;;
  "volume rm") rm "$3" ;;
  "compose down") [ ! -e interrupt ] ;;
esac"#;

struct Machine {
    checkout: TempDir,
}

/// The exit status and both output streams of a command.
struct Outcome {
    succeeded: bool,
    text: String,
}

impl Machine {
    /// Creates a machine with Rust and a C++ compiler, whose `uname -s` prints `kernel`.
    fn new(kernel: &str) -> Self {
        let machine = Self {
            checkout: tempfile::tempdir().unwrap(),
        };
        fs::create_dir(machine.path("bin")).unwrap();
        fs::create_dir(machine.path("infra")).unwrap();
        for file in COPIED_FILES {
            // A child process writes the scripts: if this one had them open during a fork, they could not be run.
            let source = find_checkout().unwrap().join(file);
            run_command(Command::new("cp").arg(source).arg(machine.path(file))).unwrap();
        }
        for name in REAL_PROGRAMS {
            let path = run_command(Command::new("sh").args(["-c", "command -v $0", name])).unwrap();
            symlink(path.trim(), machine.path("bin").join(name)).unwrap();
        }
        machine.install_mock("uname", &format!("echo {kernel}"));
        machine.install_mock("cargo", r#"echo "cargo $1 with OPENSSL_DIR=$OPENSSL_DIR""#);
        machine.install_mock("c++", "");
        machine
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.checkout.path().join(relative)
    }

    fn install_mock(&self, name: &str, script: &str) {
        let log = self.path("calls.log");
        let text = format!(
            "#!/bin/sh\necho \"{name} $*\" >>'{}'\n{script}\n",
            log.display()
        );
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#]);
        run_command(write.arg(self.path("bin").join(name)).arg(text)).unwrap();
    }

    fn run_make(&self, target: &str) -> Outcome {
        let output = Command::new(self.path("bin/make"))
            .arg(target)
            .env_clear()
            .env("PATH", self.path("bin"))
            .current_dir(&self.checkout)
            .output()
            .unwrap();
        Outcome {
            succeeded: output.status.success(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }

    /// Returns and clears the log of calls to mock programs.
    fn take_calls(&self) -> String {
        let calls = fs::read_to_string(self.path("calls.log")).unwrap();
        fs::write(self.path("calls.log"), "").unwrap();
        calls
    }
}

#[test]
fn on_macos_a_stopped_docker_is_reported_before_any_build() {
    let machine = Machine::new("Darwin");
    machine.install_mock("docker", "exit 1");
    let Outcome { succeeded, text } = machine.run_make("up");
    assert!(!succeeded);
    assert!(
        text.contains("Docker is installed, but its engine does not respond"),
        "{text}"
    );
    assert!(text.contains("start Docker"), "{text}");
    assert!(!machine.take_calls().contains("cargo"));
}

#[test]
fn a_missing_micromamba_is_reported_before_any_build() {
    let machine = Machine::new("Linux");
    machine.install_mock("pkg-config", "");
    let Outcome { succeeded, text } = machine.run_make("up");
    assert!(!succeeded);
    assert!(text.contains("needs micromamba"), "{text}");
    assert!(!machine.take_calls().contains("cargo"));
}

#[test]
fn make_up_names_the_docker_runtime_and_builds_once() {
    let machine = Machine::new("Darwin");
    machine.install_mock("docker", DOCKER_WITH_VOLUMES);
    let Outcome { succeeded, text } = machine.run_make("up");
    assert!(succeeded, "{text}");
    assert!(
        text.starts_with("Using the docker runtime, because a Docker engine responds."),
        "{text}"
    );
    assert_eq!(
        machine.take_calls().matches("docker compose build").count(),
        1
    );
}

#[test]
fn make_test_needs_only_rust_a_compiler_and_micromamba() {
    let machine = Machine::new("Linux");
    machine.install_mock("micromamba", "");
    let Outcome { succeeded, text } = machine.run_make("test");
    assert!(succeeded, "{text}");
    assert!(
        text.starts_with("Using the native runtime, because Docker is not installed."),
        "{text}"
    );
    assert!(machine.take_calls().contains("libopenssl-static"));
    let openssl = machine
        .checkout
        .path()
        .canonicalize()
        .unwrap()
        .join("target/openssl");
    assert!(
        text.contains(&format!(
            "cargo test with OPENSSL_DIR={}\n",
            openssl.display()
        )),
        "{text}"
    );
}

#[test]
fn the_systems_openssl_is_preferred() {
    let machine = Machine::new("Linux");
    machine.install_mock("pkg-config", "");
    let Outcome { succeeded, text } = machine.run_make("build");
    assert!(succeeded, "{text}");
    assert!(text.contains("cargo build with OPENSSL_DIR=\n"), "{text}");
}

#[test]
fn scripts_keep_lf_line_ends_in_a_crlf_checkout() {
    let machine = Machine::new("Linux");
    let run_git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        // Inside a hook or a rebase, these variables would select the project's own repository.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE");
        git.args(["-c", "core.autocrlf=true", "-c", "core.safecrlf=false"]);
        run_command(git.args(arguments).current_dir(&machine.checkout)).unwrap();
    };
    run_git(&["init"]);
    run_git(&["add", "infra"]);
    fs::remove_file(machine.path("infra/compose")).unwrap();
    run_git(&["checkout", "--", "infra"]);
    assert!(
        !fs::read(machine.path("infra/compose"))
            .unwrap()
            .contains(&b'\r')
    );
}

#[test]
fn up_completes_an_interrupted_reset_on_docker() {
    let machine = Machine::new("Linux");
    machine.install_mock("docker", DOCKER_WITH_VOLUMES);
    fs::write(machine.path("interrupt"), "").unwrap();
    assert!(!machine.run_make("reset").succeeded);
    fs::remove_file(machine.path("interrupt")).unwrap();
    machine.take_calls();

    assert!(machine.run_make("up").succeeded);
    let calls = machine.take_calls();
    let (before_up, _) = calls.split_once("docker compose up").unwrap();
    assert!(
        before_up.contains("compose down --remove-orphans --volumes"),
        "{calls}"
    );

    assert!(machine.run_make("up").succeeded);
    assert!(
        !machine.take_calls().contains("compose down"),
        "a second `up` must keep the data"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn up_completes_an_interrupted_reset_natively() {
    let data_home = tempfile::tempdir().unwrap();
    let data = data_home.path().join(format!("quadrille-{PORT_OFFSET}"));
    for server in ["kafka", "gateway"] {
        fs::create_dir_all(data.join(server)).unwrap();
    }
    // `reset` cannot delete this as a directory, so it stops after Kafka's data and before the gateway's.
    fs::write(data.join("registry"), "").unwrap();
    run_quadrille(data_home.path(), &["reset"]).unwrap_err();
    assert!(!data.join("kafka").exists() && data.join("gateway").exists());
    fs::remove_file(data.join("registry")).unwrap();

    // With Kafka's port in use, neither command gets as far as starting a server.
    let _kafka_port = TcpListener::bind(("127.0.0.1", 9092 + PORT_OFFSET)).unwrap();
    let error = run_quadrille(data_home.path(), &["start", "kafka"]).unwrap_err();
    assert!(
        error.to_string().contains("reset was interrupted"),
        "{error}"
    );
    let error = run_quadrille(data_home.path(), &["up"]).unwrap_err();
    assert!(error.to_string().contains("kafka needs port"), "{error}");
    assert!(!data.exists());
}

fn run_quadrille(data_home: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let executable = Path::new(env!("CARGO_BIN_EXE_bench")).with_file_name("quadrille");
    let mut command = Command::new(executable);
    command
        .args(arguments)
        .env("QUADRILLE_RUNTIME", "native")
        .env("QUADRILLE_PORT_OFFSET", PORT_OFFSET.to_string())
        .env("QUADRILLE_DATA", data_home);
    run_command(&mut command)
}
