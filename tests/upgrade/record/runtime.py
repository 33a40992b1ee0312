"""What the Kafka runtime and the monolith have in common."""

import json
import os
import pathlib
import shutil
import subprocess

SERVICES = ["order-placement", "customer", "inventory", "payment", "shipping", "notification", "repair", "console"]
CENTURY_SECONDS = str(100 * 365 * 24 * 3600)
DEFAULT_SETTINGS = {
    "ORDER_DEADLINE_SECONDS": CENTURY_SECONDS,
    "REPLICA_WAIT_SECONDS": "3600",
    "RUST_LOG": "error",
}


def write_json_lines(path, values):
    path.write_text("".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values))


class Runtime:
    def __init__(self, binary_directory, data_directory, output_directory):
        self.binary_directory = binary_directory
        self.data_directory = data_directory
        self.output_directory = output_directory
        self.processes = []
        # With the clock a year back, a test that depends on the date fails at once and not a day after the recording.
        self.clock_library = data_directory / "past_clock.so"
        source = pathlib.Path(__file__).with_name("past_clock.c")
        subprocess.run(["cc", "-std=gnu23", "-shared", "-fPIC", "-o", self.clock_library, source], check=True)

    def spawn(self, command, settings):
        environment = os.environ | {"LD_PRELOAD": str(self.clock_library)} | DEFAULT_SETTINGS | settings
        command = [self.binary_directory / command[0], *command[1:]]
        self.processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL))

    def stop_services(self):
        for process in self.processes:
            process.terminate()
        self.wait_for_exit()

    def kill_services(self):
        for process in self.processes:
            process.kill()
        self.wait_for_exit()

    def wait_for_exit(self):
        while self.processes:
            self.processes.pop().wait()

    def export_external_state(self, ledger_file):
        """Writes what the payment provider and the mail server have received."""
        shutil.copyfile(ledger_file, self.output_directory / "ledger.jsonl")
        files = sorted((self.data_directory / "emails").glob("*.eml"))
        emails = [{"message_id": file.stem, "content": file.read_bytes().decode()} for file in files]
        write_json_lines(self.output_directory / "emails.jsonl", emails)
