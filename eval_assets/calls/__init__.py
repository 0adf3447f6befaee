"""The cache through which every call goes, and its price."""
