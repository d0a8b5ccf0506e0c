"""The five attributes that make a face occluded."""

OCCLUDING = ("Bangs", "Eyeglasses", "Mustache", "Sideburns", "Wearing_Hat")
UNKNOWN = -1  # a label is 1, 0 or this
