"""An installed wheel whose program is bash, and a channel with one small package."""

import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile

from support import ROOT

LIBRARY = b"a library\n" * 300_000
PACKAGE = "noarch/small-1.0-0.conda"
INDEX = {"name": "small", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
PLACEHOLDER = "/opt/placeholder"


def make_package(folder):
    paths = [
        {"_path": "lib/libsmall.so.1.0", "path_type": "hardlink"},
        {
            "_path": "where.txt",
            "path_type": "hardlink",
            "file_mode": "text",
            "prefix_placeholder": PLACEHOLDER,
        },
    ]
    files = {
        "info/index.json": json.dumps(INDEX).encode(),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}).encode(),
        "lib/libsmall.so.1.0": LIBRARY,
        "where.txt": PLACEHOLDER.encode(),
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for part, names in [("info", ["info"]), ("pkg", ["lib", "where.txt"])]:
            name = f"{part}-small-1.0-0.tar.zst"
            subprocess.run(
                ["cmake", "-E", "tar", "c", name, "--zstd", *names], cwd=folder, check=True
            )
            archive.write(folder / name, name)
    return packed.getvalue()


def describe(package):
    return {"sha256": hashlib.sha256(package).hexdigest(), "size": len(package)}


def install(site, package):
    shutil.copytree(ROOT / "python/assay", site / "assay")
    native = site / "assay/_native"
    (native / "bin").mkdir(parents=True)
    program = shutil.copyfile(shutil.which("bash"), native / "bin/assay")
    (native / "help.txt").write_text("SUBCOMMANDS:\n  list      Show the ops\n")
    place = {"path": "lib/libsmall.so.1.0", "size": len(LIBRARY)}
    libraries = {"libsmall.so.1": place, "libsmall.so.1.0": place}
    manifest = {
        "program": describe(program.read_bytes()),
        "packages": [{"path": PACKAGE, "libraries": libraries, **describe(package)}],
    }
    (native / "manifest.json").write_text(json.dumps(manifest))


class Channel(http.server.ThreadingHTTPServer):
    """It stops in the middle of the package while `flowing` is clear."""

    def __init__(self, package):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        records = {"packages.conda": {os.path.basename(PACKAGE): INDEX | describe(package)}}
        self.files = {PACKAGE: package, "noarch/repodata.json": json.dumps(records).encode()}
        self.downloads = 0
        self.drops_the_line = False
        self.flowing = threading.Event()
        self.flowing.set()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        data = self.server.files.get(self.path[1:], b"")
        self.send_response(200 if data else 404)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        data = self.do_HEAD()
        self.wfile.write(data[:100])
        self.server.downloads += self.path[1:] == PACKAGE
        self.server.flowing.wait()
        if not self.server.drops_the_line:
            self.wfile.write(data[100:])

    def log_message(self, *_):
        pass


class User:
    """Runs Python with the wheel, a cache of its own and the channel."""

    def __init__(self, folder, site, channel):
        self.folder, self.cache = folder, folder / "my cache"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "PYTHONPATH": str(site),
            "ASSAY_CACHE_DIR": str(self.cache),
            "ASSAY_CONDA_MIRROR": channel.url,
        }

    def start(self, *arguments, before=(), **environment):
        return subprocess.Popen(
            [*before, sys.executable, *arguments],
            cwd=self.folder,
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def python(self, *arguments, status=0, **options):
        """Returns all that it prints."""
        process = self.start(*arguments, **options)
        output = "".join(process.communicate(timeout=120))
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def assay(self, *arguments, **options):
        return self.python("-m", "assay", *arguments, **options)

    def entries(self):
        names = [path.name for path in self.cache.iterdir() if path.suffix != ".lock"]
        return sorted(name if "." in name else name.split("-")[0] for name in names)
