"""Pictures of graphs and plans: the interactive page, the timeline and the annotated profile."""
