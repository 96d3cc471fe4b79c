# Sourced in the sandbox, with $reports naming a folder that holds hooks/, bin/ and results/.

# watch_runners COMMAND [OPTION]: run it so that every test runner in it leaves a report in results/.
# pytest is given the option.
watch_runners() {
    local status
    set_hooks

    # Through a pipe, a second run of pytest adds to the report of the first. pytest expands the
    # variable in the path where it is set, so a pytest that a test starts writes elsewhere.
    local pipe=$reports/pytest\$PYTEST_CURRENT_TEST
    mkfifo "$pipe"
    cat <"$pipe" >"$reports/results/all.pytest" &
    export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --junitxml='$pipe' ${2-}"

    { (__check=$1; set --; eval "$__check") 249>&-; } 249>"$pipe"
    status=$?
    wait $!
    return $status
}

# watch_exits COMMAND: the same for one that is known to run no tests, which needs no pipe.
watch_exits() {
    set_hooks
    __check=$1; set --; eval "$__check"
}

set_hooks() {
    local hooks=$reports/hooks target
    : >"$reports/began"
    # $BASH may not start without its wrapper. With -p, it passes over BASH_ENV and SHELLOPTS.
    hash bash
    local bash="${BASH_CMDS[bash]} -p"

    # A check may set these variables itself, so a stand-in for each interpreter sets them again.
    local python="[[ \${PYTHONPATH-} == $hooks* ]] || export PYTHONPATH=$hooks\${PYTHONPATH:+:\$PYTHONPATH}"
    local node="[[ \${NODE_OPTIONS-} == *$hooks* ]] || export NODE_OPTIONS=\"--require $hooks/preload.cjs \${NODE_OPTIONS-}\""
    eval "$python; $node"
    stand_in python "$python"
    stand_in python3 "$python"
    stand_in node "$node"
    stand_in go ". $hooks/go.sh"
    stand_in rustdoc ". $hooks/rustdoc.sh"
    [[ ${RUSTDOC-} || ! -e $reports/bin/rustdoc ]] || export RUSTDOC=$reports/bin/rustdoc
    chmod -R +x "$reports/bin"
    export PATH=$reports/bin:$PATH

    for target in {X86_64,AARCH64}_UNKNOWN_LINUX_{GNU,MUSL}; do
        export "CARGO_TARGET_${target}_RUNNER=$bash $hooks/cargo.sh $reports"
    done
}

# stand_in PROGRAM LINE: put a script first on the path that runs LINE, and then the real program.
stand_in() {
    hash "$1" 2>/dev/null || return 0
    # A shim such as pyenv's may look along the path, and come back here without end.
    local once='[[ $PLANMETER_STARTED != "$$$real" ]] || PATH=${PATH//"$reports/bin:"}'
    printf '#!%s\nreports=%q real=%q\n%s\n%s\nPLANMETER_STARTED=$$$real exec "$real" "$@"\n' \
        "$bash" "$reports" "${BASH_CMDS[$1]}" "$2" "$once" >"$reports/bin/$1"
}

# gather_reports [XML...]: write each report's name and content to one file, with a NUL after each.
# Says "found" if there is any. A file from before the check began is no report of it.
gather_reports() {
    local report found=() builds
    shopt -s nullglob
    builds=({.,*,*/*}/{pom.xm[l],build.gradl[e],build.gradle.kt[s]})
    if ((${#builds[@]})); then
        mapfile -d '' found < <(find . \( -name .git -o -name node_modules \) -prune -o -type f \
            \( -path '*-reports/*' -o -path '*/test-results/*' \) -name 'TEST-*.xml' \
            -cnewer "$reports/began" -print0 2>/dev/null)
    fi
    for report; do
        [[ $report -nt $reports/began && $report != *TEST-* ]] && found+=("$report")
    done
    for report in "$reports"/results/* "${found[@]}"; do
        [[ -f $report && -s $report ]] || continue
        printf '%s\0' "$report"
        tr -d '\0' <"$report"
        printf '\0'
    done >"$reports/bundle"
    [[ ! -s $reports/bundle ]] || echo found
}
