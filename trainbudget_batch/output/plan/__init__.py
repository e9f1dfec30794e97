"""What every output says about a plan. contents.py lists its sentences and sections."""
