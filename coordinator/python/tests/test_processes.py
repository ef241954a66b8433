"""Threads, forks, Ctrl-C and brokers."""

import copy
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from rarebag import RareBagClassifier
from rarebag.samplers import SMOTE


def test_threads_share_a_model_and_train_side_by_side(model, payments):
    X, y = payments
    with ThreadPoolExecutor(3) as threads:
        fitted = threads.map(lambda n_jobs: clone(model).set_params(n_jobs=n_jobs).fit(X, y), [1, 2, -1])
        for scores in threads.map(lambda estimator: estimator.predict_proba(X), [model, model, *fitted]):
            np.testing.assert_array_equal(scores, model.predict_proba(X))


def test_joblib_workers(model, payments):
    scores = [cross_val_score(model, *payments, cv=2, scoring="neg_log_loss", n_jobs=n_jobs) for n_jobs in (1, 2)]
    np.testing.assert_array_equal(*scores)


def work(model, X, y):
    resampled = SMOTE(random_state=0).fit_resample(X, y)
    return pickle.loads(pickle.dumps(clone(model).fit(*resampled))).predict_proba(X)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child(model, payments):
    expected = work(model, *payments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(work, (model, *payments)).get(timeout=120), expected)


@pytest.fixture
def ctrl_c():
    """Python ignores Ctrl-C in a process that a shell started in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_a_fit():
    # The timer can fire only if the fit has let go of the interpreter lock. Left alone, the fit would take hours.
    X = np.random.default_rng(0).normal(size=(20_000, 10))
    endless = RareBagClassifier(method="ratio-bagging", members=10_000, learner="forest")
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, np.arange(len(X)) % 3 == 0)
    assert not hasattr(endless, "classes_")
    assert RareBagClassifier(effort="quick").fit(X[:99], X[:99].sum(1) > 1).n_features_in_ == 10


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_an_absent_broker_is_an_error_that_hides_the_password(payments):
    estimator = RareBagClassifier(broker=f"amqp://me:s3cret@127.0.0.1:{free_port()}")
    with pytest.raises(ConnectionError, match="127.0.0.1") as caught:
        estimator.fit(*payments)
    assert "s3cret" not in f"{caught.value} {estimator} {estimator._repr_mimebundle_()} {estimator._repr_html_()}"
    assert "s3cret" not in estimator_html_repr(make_pipeline(estimator))


def test_a_fitted_estimator_is_pickled_without_the_password(model):
    fitted = copy.copy(model).set_params(broker="amqp://me:s3cret@mq/vhost")
    assert pickle.loads(pickle.dumps(fitted)).broker == "amqp://me@mq/vhost"
    assert pickle.loads(pickle.dumps(clone(fitted))).broker == fitted.broker == "amqp://me:s3cret@mq/vhost"


@pytest.fixture
def start(tmp_path):
    """Starts programs that end with the test."""
    running = []

    def run(*line, **variables):
        settings = {"cwd": tmp_path, "env": os.environ | variables, "stdout": subprocess.DEVNULL}
        running.append(subprocess.Popen(line, start_new_session=True, **settings))
        return running[-1]

    yield run
    for process in running:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def broker(start, tmp_path):
    """A private RabbitMQ node on the loopback address."""
    port = free_port()
    (tmp_path / "node.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{port}\n")
    (tmp_path / "plugins").write_text("[].")
    variables = {
        "PATH": f"{os.environ.get('RABBITMQ_BIN', '/usr/lib/rabbitmq/bin')}:{os.environ['PATH']}",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(free_port()),
        "RABBITMQ_NODENAME": "node@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
        " +sbwt none +sbwtdcpu none +sbwtdio none",
        "HOME": str(tmp_path),
    }
    files = {"CONFIG_FILE": "node.conf", "ENABLED_PLUGINS_FILE": "plugins", "CONF_ENV_FILE": "none"}
    files |= {"MNESIA_BASE": "data", "LOG_BASE": "logs"}
    variables |= {f"RABBITMQ_{name}": str(tmp_path / file) for name, file in files.items()}
    start("epmd", **variables)
    server = start("rabbitmq-server", **variables)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return f"amqp://guest:guest@127.0.0.1:{port}"
        time.sleep(0.2)
    pytest.fail("RabbitMQ did not start")


@pytest.mark.usefixtures("ctrl_c")
def test_workers_train_the_same_model(model, payments, broker, start, caplog):
    X, y = payments
    remote = clone(model).set_params(broker=broker)

    def interrupt_once_waiting():
        while "waiting for a worker" not in caplog.text:
            time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_waiting, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        remote.fit(X, y)
    start(sys.executable, "-m", "rarebag", "worker", "--broker", broker)
    np.testing.assert_array_equal(remote.fit(X, y).predict_proba(X), model.predict_proba(X))
