"""Tables, reports, figures and pages."""
