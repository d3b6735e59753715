"""CSV and Excel tables, of cases, labelled spectra and reference spectra."""
