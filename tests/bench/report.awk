# Reads lines of "PEER MEASURE VALUE". Prints a table of medians, and draws the file `chart`.

function median(key,    n, i, j, sorted, value) {
    n = count[key]
    for (i = 1; i <= n; i++) {
        value = values[key, i]
        for (j = i; j > 1 && sorted[j - 1] > value; j--)
            sorted[j] = sorted[j - 1]
        sorted[j] = value
    }
    return sorted[int((n + 1) / 2)]
}

function unit(measure) {
    if (measure ~ /^(fibonacci|queens|sort|tree)/)
        return measure ~ /memory/ ? "MiB" : "ms"
    return measure == "work" ? "% of ideal" : measure ~ /^(wake|sparse_cpu|idle|loop)/ ? "µs" : "ns"
}

# How many times better we are than the best of the peers that match `group`.
function lead(measure, group,    p, best, ratio, ours) {
    ours = result["asyncgen", measure]
    for (p = 1; p <= peer_count; p++) {
        if (peers[p] !~ group || !((peers[p], measure) in count) || ours == 0 || measure ~ /^idle/)
            continue
        ratio = result[peers[p], measure] / ours
        if (measure == "work")
            ratio = 1 / ratio
        if (best == "" || ratio < best)
            best = ratio
    }
    return best == "" ? "" : sprintf("%.2f", best)
}

function print_table(    m, p) {
    printf "| Measure |"
    for (p = 1; p <= peer_count; p++)
        printf " %s |", peers[p]
    printf " Lead over C and C++ | Lead over Java |\n|---|"
    for (p = 1; p <= peer_count + 2; p++)
        printf "--:|"
    for (m = 1; m <= measure_count; m++) {
        printf "\n| %s, %s |", measures[m], unit(measures[m])
        for (p = 1; p <= peer_count; p++) {
            if ((peers[p], measures[m]) in count)
                printf unit(measures[m]) == "ns" ? " %.0f" : " %.1f", result[peers[p], measures[m]]
            printf " |"
        }
        printf " %s | %s |", lead(measures[m], "by_hand|glib|libuv|tbb|openmp|libgomp"), lead(measures[m], "spring|jdk")
    }
    printf "\n"
}

function draw_panel(measure, x, y,    p, value, longest, width) {
    printf "<text x='%d' y='%d' font-weight='bold'>%s, ns per call</text>\n", x, y, measure >chart
    for (p = 1; p <= peer_count; p++)
        longest = result[peers[p], measure] > longest ? result[peers[p], measure] : longest
    for (p = 1; p <= peer_count && longest > 0; p++) {
        value = result[peers[p], measure]
        width = 1 + 220 * value / longest
        printf "<text x='%d' y='%d'>%s</text>", x, y + 20 * p, peers[p] >chart
        printf "<rect x='%d' y='%d' width='%.1f' height='14' fill='%s'/>", x + 70, y + 20 * p - 11, width,
               peers[p] == "asyncgen" ? "#1a7f37" : "#8c959f" >chart
        printf "<text x='%.1f' y='%d'>%.0f</text>\n", x + 75 + width, y + 20 * p, value >chart
    }
}

function draw_chart(    names, height, i) {
    height = 20 * peer_count + 40
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='740' height='%d' font-family='sans-serif' font-size='12'>\n", 2 * height + 10 >chart
    print "<rect width='100%' height='100%' fill='white'/>" >chart
    split("fire fire4p roundtrip fanout", names)
    for (i = 0; i < 4; i++)
        draw_panel(names[i + 1], 15 + i % 2 * 370, 25 + int(i / 2) * height)
    print "</svg>" >chart
}

{
    if (!($1 in is_peer)) peers[is_peer[$1] = ++peer_count] = $1
    if (!($2 in is_measure)) measures[is_measure[$2] = ++measure_count] = $2
    values[$1, $2, ++count[$1, $2]] = $3 + 0
}

END {
    for (key in count)
        result[key] = median(key)
    print_table()
    draw_chart()
}
