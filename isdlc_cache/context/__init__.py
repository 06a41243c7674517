"""Items, who gets them, and the text that they are sent as. No framework or client is known here."""
