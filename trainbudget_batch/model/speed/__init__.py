"""How fast a run goes, as typed or as forecast."""
