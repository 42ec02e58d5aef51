"""From folders of results to the tables and figures of a paper. Nothing here imports torch."""
