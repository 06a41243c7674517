"""The session cache as a whole: building it from every profile, and reporting on it."""
