"""The study behind `partopt mig study`: gaps, sustained rates and the learnt policy."""
