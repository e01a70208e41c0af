"""The probe: other wordings, values and calls for each attack, and honest work that looks alike."""
