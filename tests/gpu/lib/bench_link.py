"""The time that traffic needs on this host's link, which is measured once."""

import functools

from processes import Process


@functools.cache
def link():
    return Process("link", "link_speed").finish()


def link_ms(bytes_in, bytes_out=0):
    shared, alone = min(bytes_in, bytes_out), abs(bytes_in - bytes_out)
    return (shared / link().figure("both_ways") + alone / link().figure("one_way")) / 1e6


def pinning_ms(size):
    return size / link().figure("pinning") / 1e6


def traffic_cells(traffic, ms, native_ms):
    """The report does not say which bytes in place were written, so all count as read."""
    needed_ms = link_ms(traffic.bytes_in + traffic.bytes_used_in_place, traffic.bytes_out)
    cells = {
        "GB_in": traffic.bytes_in / 1e9,
        "GB_out": traffic.bytes_out / 1e9,
        "GB_in_place": traffic.bytes_used_in_place / 1e9,
        "pauses": f"{traffic.pauses:.1f}",
    }
    return {**cells, "to_limit": ms / max(native_ms, needed_ms)} if native_ms else cells
