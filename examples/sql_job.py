"""Flink SQL in, private answers out, and Flink SQL again: python examples/sql_job.py"""

from pyflink.common import Configuration
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment

from hushsketch.operators import summarize

JOB = {
    "name": "shop",
    "sink": "shop-private",
    "time": {"field": "ordered", "window": "1d", "start": "2024-03-01", "end": "2024-03-04"},
    "privacy": {"epsilon": 1, "delta": 1e-6},
    "sketches": {"products": {"type": "frequency", "key": "product"}},
}


def main():
    configuration = Configuration()
    for key in ("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"):
        configuration.set_string(key, "127.0.0.1")
    env = StreamExecutionEnvironment.get_execution_environment(configuration)
    env.set_parallelism(1)
    env.enable_checkpointing(1000)
    t_env = StreamTableEnvironment.create(env)

    t_env.execute_sql("""
        CREATE TABLE numbers (n INT) WITH (
          'connector' = 'datagen', 'rows-per-second' = '100000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '30000')""")
    orders = t_env.sql_query("""
        SELECT TIMESTAMPADD(DAY, MOD(n, 3), TIMESTAMP '2024-03-01 12:00:00') AS ordered,
               IF(MOD(n, 4) = 0, 'tea', 'coffee') AS product
        FROM numbers""")

    shop = summarize(env, JOB, orders)
    t_env.create_temporary_view("answers", shop.answers(t_env, "products", "count:tea", "total"))
    query = "SELECT CAST(window_start AS STRING), low, high FROM answers WHERE question <> 'total'"
    for day, low, high in t_env.execute_sql(query).collect():
        print(f"{day}: {low:.0f} to {high:.0f} orders of tea")


if __name__ == "__main__":
    main()
