"""Set sizes of our default, our best options, and MAPIE on a default forest."""
