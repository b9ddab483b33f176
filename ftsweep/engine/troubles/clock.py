"""Says so when this host's clock is wrong, since the times of past events are then wrong too."""

from __future__ import annotations

from ftsweep.store.clocks import TOLERANCE, Clocks


def clock_notice(clocks: Clocks) -> str:
    lead = clocks.lead_on_server()
    if abs(lead) <= TOLERANCE:
        return ""
    return (
        f"This host's clock is {abs(lead) / 60:,.0f} min {'ahead of' if lead > 0 else 'behind'} the"
        " file server's. Running times allow for that; ages and the history's times may not."
    )
