"""Who needs how much, whether it fits, and when each run goes: plain values that know no format."""
