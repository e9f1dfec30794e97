"""The GPU count at which a speed was measured."""

from trainbudget_batch.model.speed.compute import MEASURED_GPU_COUNT as MEASURED_GPU_COUNT
