"""hushsketch's operators at the end of a PyFlink job of your own: python examples/own_job.py"""

import json

from pyflink.common import Configuration, Types
from pyflink.datastream import StreamExecutionEnvironment

import hushsketch as hs
from hushsketch.operators import summarize

JOB = {
    "name": "pages",
    "sink": "pages-private",
    "privacy": {"epsilon": 1, "delta": 1e-6},
    "sketches": {"pages": {"type": "frequency", "key": "page"}},
}


def main():
    configuration = Configuration()
    for key in ("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"):
        configuration.set_string(key, "127.0.0.1")
    env = StreamExecutionEnvironment.get_execution_environment(configuration)
    env.set_parallelism(1)
    env.enable_checkpointing(1000)

    pages = [f"/page/{number}" for number in range(4)] + ["/health"]
    visits = env.from_collection([json.dumps({"page": p}) for p in pages] * 2000, Types.STRING())
    summarize(env, JOB, visits.filter(lambda visit: "/health" not in visit))
    env.execute("pages")

    print("visits to /page/0:", hs.read("pages-private").latest()["pages"].count("/page/0"))


if __name__ == "__main__":
    main()
