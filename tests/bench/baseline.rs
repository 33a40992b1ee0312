//! Builds and runs the Kafka Streams applications in `baseline/`, on the benchmark's own broker and gateway.

use crate::workload::{ADDRESSES, COMPARED_SERVICES, Workload};
use anyhow::{Context, Result, ensure};
use quadrille::{
    runtime::{build_maven_command, run_command},
    topology::{GATEWAY, Process},
};
use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

pub const PORT: u16 = 8501 + ADDRESSES.offset;
const SOURCE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/baseline");

/// The settings that gave the baseline its best result on a workload.
struct Tuning {
    jvm_options: [&'static str; 2],
    partition_count: u32,
    commit_interval_ms: u32,
    linger_ms: u32,
    api_linger_ms: u32,
}

const THROUGHPUT_TUNING: Tuning = Tuning {
    jvm_options: ["-XX:+UseParallelGC", "-Xmx2g"],
    partition_count: 12,
    commit_interval_ms: 100,
    linger_ms: 100,
    api_linger_ms: 5,
};

const LATENCY_TUNING: Tuning = Tuning {
    jvm_options: ["-XX:+UseSerialGC", "-Xmx192m"],
    partition_count: 1,
    commit_interval_ms: 2,
    linger_ms: 0,
    api_linger_ms: 0,
};

/// The running applications. They are killed when this is dropped.
pub struct Baseline {
    children: Vec<Child>,
}

impl Baseline {
    pub fn start(tools: &Path, workload: Workload) -> Result<Self> {
        let directory = std::env::current_exe()?.with_file_name("baseline");
        fs::remove_dir_all(directory.join("state")).ok();
        compile_sources(tools, &directory)?;
        let tuning = match workload {
            Workload::Throughput => THROUGHPUT_TUNING,
            Workload::Latency => LATENCY_TUNING,
        };
        let build_command = |task| build_java_command(tools, &directory, &tuning, task);
        run_command(&mut build_command("create-topics"))?;

        let mut baseline = Self {
            children: Vec::new(),
        };
        for service in COMPARED_SERVICES {
            let log = File::create(directory.join(format!("{service}.log")))?;
            let child = build_command(service)
                .stdout(Stdio::piped())
                .stderr(log)
                .spawn()?;
            baseline.children.push(child);
        }
        for child in &mut baseline.children {
            let stdout = child
                .stdout
                .as_mut()
                .context("standard output is not piped")?;
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            let is_ready = lines.any(|line| line == "ready");
            ensure!(
                is_ready,
                "the baseline did not start: see the logs in {}",
                directory.display()
            );
        }
        Ok(baseline)
    }

    pub fn list_pids(&self) -> Vec<i32> {
        self.children
            .iter()
            .map(|child| child.id().cast_signed())
            .collect()
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        for child in &mut self.children {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

fn build_java_command(tools: &Path, directory: &Path, tuning: &Tuning, task: &str) -> Command {
    let mut java = Command::new(tools.join("env/bin/java"));
    java.args(tuning.jvm_options)
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        .args(["-cp", "classes:libs/*", "baseline.Main", task])
        .env("BASELINE_PARTITIONS", tuning.partition_count.to_string())
        .env("BASELINE_COMMIT_MS", tuning.commit_interval_ms.to_string())
        .env("BASELINE_LINGER_MS", tuning.linger_ms.to_string())
        .env("BASELINE_API_LINGER_MS", tuning.api_linger_ms.to_string())
        .env(
            "BASELINE_KAFKA",
            ADDRESSES.authority(Process::first("kafka")),
        )
        .env("BASELINE_GATEWAY", ADDRESSES.url(GATEWAY, ""))
        .env("BASELINE_PORT", PORT.to_string())
        .current_dir(directory);
    java
}

fn compile_sources(tools: &Path, output_directory: &Path) -> Result<()> {
    let output = output_directory.display();
    let mut maven = build_maven_command(tools);
    maven
        .arg("dependency:copy-dependencies")
        .arg(format!("-DoutputDirectory={output}/libs"))
        .arg(format!("-DmarkersDirectory={output}/markers"))
        .current_dir(SOURCE_DIRECTORY);
    run_command(&mut maven)?;

    let sources = format!("{SOURCE_DIRECTORY}/src/main/java");
    let mut javac = Command::new(tools.join("env/lib/jvm/bin/javac"));
    javac
        .args(["-cp", "libs/*", "-d", "classes", "-sourcepath", &sources])
        .arg(format!("{sources}/baseline/Main.java"))
        .current_dir(output_directory);
    run_command(&mut javac)?;
    Ok(())
}
