"""A users file, written without wsnctl."""

import base64
import hashlib


def user_line(name, roles):
    """The password is the name, under a hash that is quick to check."""
    salt = name.encode().ljust(16, b".")
    parts = (salt, hashlib.scrypt(name.encode(), salt=salt, n=16, r=8, p=1, dklen=32))
    return (
        f"{name}:{roles}:$scrypt$ln=4,r=8,p=1$" + "$".join(base64.b64encode(p).decode() for p in parts) + "\n"
    )


def write_users(folder, roles):
    """`roles` maps each name to its roles, as "a,b". Returns the file's path."""
    path = folder / "users.db"
    path.write_text("".join(user_line(*user) for user in roles.items()))
    return path
