"""The session cache as a whole: building it from every framework, and reporting on it."""
