"""What generated code may leave out, because its caller can fall back on a careful version that has it all."""

from dataclasses import dataclass


@dataclass
class Shortcuts:
    """Shared by a derivative and all the derivatives and helpers inside it. By default it allows nothing."""

    # The caller looks for NaN in the result. So this many of the outermost derivatives, whose results go straight
    # into it, need no guards against missing data.
    checked_orders: int = 0
    # The caller catches `RareCase`. So it is enough to raise that, where a kink would need its curvature corrected.
    may_raise: bool = False
    # The caller catches any exception, and starts again on the tape. So a `try` needs no handlers.
    may_skip_handlers: bool = False
    # The caller catches `AtPole`, and starts again on the tape. That is safe if no effect comes before.
    may_stop: bool = False
    ignores_kinks: bool = False  # the code is itself a part of that correction

    skipped_guards: bool = False
    skipped_cases: bool = False
    skipped_handlers: bool = False
    skipped_stores: bool = False  # in those handlers
    stops: bool = False

    @property
    def were_taken(self) -> bool:
        return self.skipped_guards or self.skipped_cases or self.skipped_handlers

    def take_stop(self) -> bool:
        self.stops |= self.may_stop
        return self.may_stop

    def forbid(self) -> None:
        self.checked_orders, self.may_raise = 0, False
