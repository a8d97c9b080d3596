"""A further parsing process: a batch of sentences per line in, their trees per line out."""

import json
import os
import sys
from pathlib import Path

from ablate.ner.parses.parses import batch_parser


def main(parser: str, folder: str) -> None:
    with os.fdopen(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)  # A pipeline may print.
        parse = batch_parser(parser, Path(folder))
        print(json.dumps("ready"), file=answers)
        # The pipe closes however the command ends, even by SIGKILL.
        for line in sys.stdin.buffer:
            print(json.dumps(parse(json.loads(line))), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
