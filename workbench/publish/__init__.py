"""From measurements to things to share: results, figures, the report, the study and the claims."""
