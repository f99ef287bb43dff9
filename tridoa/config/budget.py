"""The `[budget]` table."""

from tridoa.config.section import Section


class Budget(Section):
    """Limits on area and latency, past which the report fails."""
