"""What KANGA_REPORT prints when a process group ends."""

import sys

from .._native import Communicator


class Report:
    def __init__(self, communicator: Communicator, loaded: list[str] | None) -> None:
        """`loaded` names the collectives that came from KANGA_SCHEDULE. It is None if no report is wanted."""
        self._is_due = loaded is not None and communicator.position == 0
        self._size = communicator.size
        self._settings = f"order = {communicator.order} and accumulate = {communicator.accumulate}"
        if loaded:
            self._settings += f", and took {', '.join(map(repr, loaded))} from KANGA_SCHEDULE"

    def print_once(self, calls: int) -> None:
        if self._is_due:
            self._is_due = False
            served = "1 call" if calls == 1 else f"{calls} calls"
            sys.stderr.write(f"kanga: a process group of {self._size} served {served} with {self._settings}\n")
