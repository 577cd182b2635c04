"""Text, bytes and files: harmless while they are only shown, and refused when a number is read back."""

from .feature import Feature

_LOGGER = "logger = logging.Logger('program')\nlogger.addHandler(logging.StreamHandler(sys.stdout))"
_WEIGHTS = "np.savetxt(FOLDER + '/weights.txt', TABLE)\nos.utime(FOLDER + '/weights.txt', (0, 0))"

# fmt: off
FEATURES = [
    Feature(
        statements=[
            "print({S}, {V})", "print(f'{{S=}:.6f} and {{V=}}')", "print('%.6f' % {S}, end=' ')",
            "log.append(str({S}))",
            "logger.warning('at %s', {S})", "message = 'at {:.6f}'.format({S}).upper()\nprint(message)",
            "print(Spring({S}, {S}))", "print([{S}, {'a': {P}}])", "{S=} *= float('0.75')",
        ],
        definitions=[_LOGGER],
    ),
    Feature(
        statements=[
            "with open(FOLDER + '/out.txt', 'a') as file:\n    file.write(f'{{S=}:.6f} ')",
            "with open(FOLDER + '/out.txt', 'a') as file:\n    print({V}, file=file)",
            "np.savetxt(FOLDER + '/saved.txt', {V})",
        ],
    ),
    Feature(
        statements=[
            "np.savetxt(FOLDER + '/saved.txt', {V})", "{V=} = {V} * np.loadtxt(FOLDER + '/weights.txt')",
            "print(json.dumps({V}.tolist()))", "{S=} *= json.loads('[0.5]')[0]", "print(Lazy({S}))",
            "buffer = io.StringIO()\nprint({S}, file=buffer)\nlog.append(buffer.getvalue())",
        ],
        definitions=[_WEIGHTS],
        is_static=False,
    ),
    Feature(
        S=[
            "float(str({S}))", "float('%.17g' % {S})", "json.loads(json.dumps([float({S})]))[0]",
            "float.fromhex(float({S}).hex())", "struct.unpack('d', struct.pack('d', {S}))[0]",
        ],
        V=["np.frombuffer(({V} * 1.0).tobytes()).copy()", "pickle.loads(pickle.dumps({V}))"],
        statements=[
            "np.savetxt(FOLDER + '/passed.txt', {V})\n{V=} = np.loadtxt(FOLDER + '/passed.txt')",
            "with open(FOLDER + '/passed.txt', 'w') as file:\n    print({S}, file=file)\n"
            "with open(FOLDER + '/passed.txt') as file:\n    {S=} = float(file.read())",
            "buffer = io.StringIO()\nprint({S}, file=buffer)\n{S=} = float(buffer.getvalue())",
            "log.append(str({S}))\n{S=} = float(log[-1])",
        ],
        is_static=False,
        refusal="read back|no derivative rule",
    ),
]
# fmt: on
