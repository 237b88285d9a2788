# Stands in for $charter_program on a check's PATH. The collector sets the variables above this line.

# Leave PATH first, or a version manager's shim that searches PATH would come back here for ever.
charter_wrappers=$charter_folder/bin/$charter_kind
PATH=:$PATH:
while [ "${PATH#*":$charter_wrappers:"}" != "$PATH" ]; do PATH=${PATH%%":$charter_wrappers:"*}:${PATH#*":$charter_wrappers:"}; done
PATH=${PATH#:}
PATH=${PATH%:}

[ "$CHARTER_TEST_FOLDER" = "$charter_folder" ] || exec "$charter_program" "$@" # a test started this

case $charter_kind in
python)
    case $PYTHONPATH in
    "$charter_folder/python" | "$charter_folder/python":*) ;;
    *) export PYTHONPATH="$charter_folder/python${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    case "$charter_program $1 $2 $3" in
    python*" -I -m pytest" | python*" -I -m unittest") # -I ignores PYTHONPATH
        shift 2
        exec "$charter_program" -I -c 'import runpy, sys
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[1] + "/sitecustomize.py")
del sys.argv[:2]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)' "$charter_folder/python" "$@"
        ;;
    esac
    ;;
node)
    case $NODE_OPTIONS in
    *"$charter_node_option"*) ;;
    *) export NODE_OPTIONS="$NODE_OPTIONS $charter_node_option" ;;
    esac
    ;;
cargo | go)
    case "$charter_kind $* " in
    cargo*" nextest "*) charter_kind=nextest ;;
    esac
    case " $* " in
    *" test "* | *" t "* | *" nextest "*)
        [ -x "$charter_python" ] && exec "$charter_python" -I -S -c "import sys
sys.path.append(sys.argv[1])
from charter_hooks.$charter_kind import main
main(sys.argv[2:])" "$charter_folder/python" "$@"
        ;;
    esac
    ;;
esac
exec "$charter_program" "$@"
