"""A worker's main program: a request per line in, an outcome per line out."""

import os
import signal


def main() -> None:
    # Where Ctrl-C reaches workers too, the driver answers it, and they follow.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    # Not at the top: each process that a run spawns imports this module again.
    from ablate.engine.executors.supervisor import Supervisor
    from ablate.engine.messages import RunRequest

    supervisor = Supervisor(requests, outcomes)
    signal.signal(signal.SIGTERM, lambda number, frame: supervisor.exit(128 + number))
    try:
        # The pipe closes however the driver ends, even by SIGKILL. All that matters is already on disk.
        for line in requests:
            outcome = supervisor.carry_out(RunRequest.model_validate_json(line))
            outcomes.write(outcome.model_dump_json().encode() + b"\n")
    finally:
        supervisor.end_process()
    supervisor.exit(0)


if __name__ == "__main__":
    main()
