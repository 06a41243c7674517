"""Items, who gets them, and how they become text. No framework or client is known here."""
