"""How long to measure: batch sizing, stopping, temperature and diagnoses. It knows no CUDA."""
