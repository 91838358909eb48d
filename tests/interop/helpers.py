import glob
import time


def eventually(holds, seconds=90):
    for _ in range(20 * seconds):
        if holds():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def stripe_rail(stripe, timeout_seconds):
    return f'[rail]\nkind = "stripe"\nbase_url = "{stripe.url}"\ntimeout_seconds = {timeout_seconds}\n'


def libfaketime():
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    return library
