"""CSV and Excel tables, of cases and of spectra."""
