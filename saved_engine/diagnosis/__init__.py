"""Why a run misses its contract. `measure` needs torch; reading and explaining do not."""
