"""A local worker's main program: an order per line in, an outcome per line out."""

import os
import signal
import threading
from queue import SimpleQueue
from typing import BinaryIO


def main() -> None:
    # Ctrl-C reaches the whole process group. The driver answers it, and its workers follow.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    orders, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders, lines), daemon=True).start()

    from ablate.engine.orders import Order
    from ablate.engine.worker import execute

    while True:
        outcomes.write(execute(Order.model_validate_json(lines.get())).model_dump_json().encode() + b"\n")


def _listen(orders: BinaryIO, lines: SimpleQueue[bytes]) -> None:
    for line in orders:
        lines.put(line)
    # The pipe closes however the driver ends, even by SIGKILL. All that matters is already on disk.
    os._exit(0)


if __name__ == "__main__":
    main()
