"""Arrays in, arrays out. Which method or setting suits the data is decided above this layer."""
