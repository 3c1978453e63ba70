"""A Ray cluster on loopback. Run as a script, this is one node, until its standard input closes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress


class RayNode:
    """If `hidden` is given, it sees that folder as empty. With `core`, it runs only there."""

    def __init__(self, folder, variables, head="", hidden=None, cpus=1, core=None):
        command = [sys.executable, __file__, folder, head, str(cpus)]
        if core is not None:
            command = ["taskset", "--cpu-list", str(core), *command]
        if hidden:
            command = [*hiding(hidden), *command]
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, "The Ray node did not start."

    def kill(self):
        """As abruptly as a machine that fails."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self):
        self.kill()
        self.process.communicate()


def hiding(folder):
    """The start of a command that runs in a mount namespace of its own."""
    script = 'mount -t tmpfs none "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]


def can_hide(folder):
    with suppress(OSError):
        return not subprocess.run([*hiding(folder), "true"], capture_output=True).returncode
    return False


def main(folder, head, cpus):
    from headrace.runner.ray import gateway

    gateway.keep_to_loopback()
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    gateway.leave_out_dashboard()
    soon_dead = {
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 200,
        "health_check_failure_threshold": 5,
    }
    settings = RayParams(
        num_cpus=int(cpus),
        object_store_memory=100 * 10**6,
        temp_dir=folder,
        include_dashboard=False,
        min_worker_port=0,
        max_worker_port=0,
        **({"gcs_address": head} if head else {"_system_config": soon_dead}),
        **gateway.NO_ACCELERATORS,
    )
    node = Node(settings, head=not head, spawn_reaper=False)
    os.write(1, f"{node.gcs_address}\n".encode())
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
