"""`charter agent --exec` from start to end: get ready, dispatch, outlast outages, and sum up."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from charter.events.errors import CharterError
from charter.harness.context import OUTAGES, Interrupted, Observer, start_run
from charter.harness.process.open_files import make_room_for
from charter.harness.run import tmux
from charter.harness.run.alarm import Alarm
from charter.harness.run.dispatch import Dispatcher
from charter.harness.run.notifier import Notifier
from charter.harness.run.options import options_of
from charter.harness.run.summary import RunSummary, summarise
from charter.ledger.core import Ledger

OUTAGE_PAUSE_SECONDS = 0.5


def run(
    ledger: Ledger, packets: Sequence[str] | str = (), *, observer: Observer | None = None, **options: Any
) -> RunSummary:
    """Run `next`, some packets, or by default all until nothing is ready. `options` are those of `RunOptions`."""
    settings = options_of(options)
    make_room_for(settings.jobs)
    if settings.tmux:
        tmux.require_tmux()
    with start_run(ledger, observer) as current, ExitStack() as held:
        alarm = Alarm(current)
        held.enter_context(alarm.on_interrupts())
        dispatcher = Dispatcher(current, settings, [packets] if isinstance(packets, str) else packets, alarm, held)
        if settings.watch:
            held.enter_context(alarm.on_writes())
        notifier = Notifier(current)  # only now are the settings known to be a person's
        try:
            with notifier.watching():
                stopped = _dispatch(dispatcher)
        except CharterError as error:
            if ledger.config.notify.command:
                with suppress(CharterError):
                    notifier.run_ended(_summary(dispatcher, error))
            raise
        summary = _summary(dispatcher, stopped)
        notifier.run_ended(summary)
        return summary


def _summary(dispatcher: Dispatcher, stopped: CharterError | None) -> RunSummary:
    budget, target = dispatcher.runners.budget, dispatcher.placement.target
    return summarise(dispatcher.run, budget, dispatcher.packets(), target, stopped)


def _dispatch(dispatcher: Dispatcher) -> CharterError | None:
    """Returns why the run stopped early. An error before any packet was taken is raised instead."""
    is_team_worker = dispatcher.options.watch and dispatcher.ledger.log.remote
    try:
        stopped = _outlast_outages(dispatcher) if is_team_worker else dispatcher.loop()
    except CharterError as error:
        if not dispatcher.worked and not isinstance(error, Interrupted):
            dispatcher.end(error)
            raise
        stopped = error
    except BaseException:
        dispatcher.run.interrupted = True
        raise
    finally:
        dispatcher.jobs.join()
    if dispatcher.jobs.bug:
        raise dispatcher.jobs.bug
    dispatcher.end(stopped)
    return stopped


def _outlast_outages(dispatcher: Dispatcher) -> CharterError | None:
    """A worker that loses its lease or its git remote goes on as a new run, and recovers what the old one held."""
    current = dispatcher.run
    outage: CharterError | None = None
    while True:
        try:
            if outage:
                dispatcher.begun = False
                current.begin_again()
                outage = None
                current.observer.notice(f"Going on as {current.id}.")
                dispatcher.recover()
            if (stopped := dispatcher.loop()) is None or stopped.code not in OUTAGES:
                return stopped
        except CharterError as error:
            stopped = error
            if error.code not in OUTAGES and (outage or current.ledger.log.holds_lease(current.id)):
                raise  # with the lease gone, any failure may be that of a check which was ended for it
        dispatcher.jobs.join()
        if not outage:
            current.observer.warn(f"{current.id} has stopped its work: {stopped.message}")
        outage = stopped
        time.sleep(OUTAGE_PAUSE_SECONDS)
        if current.interrupted:
            raise Interrupted("the run was interrupted")
