"""Reads /metrics."""


def metric(client, name, **labels):
    wanted = name + (
        "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}" if labels else ""
    )
    lines = client.get("/metrics").checked().body.decode().splitlines()
    (value,) = (line.rpartition(" ")[2] for line in lines if line.rpartition(" ")[0] == wanted)
    return float(value)
