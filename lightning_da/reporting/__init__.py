"""From folders of results to the tables, figures and pages that people read."""
