"""Changes to the settings that say beforehand what they would do to the cases and the sets."""
