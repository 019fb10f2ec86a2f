# shellcheck shell=bash
# The GPU bundle's images. For `source`.

# resize_idx FROM TO COUNT: copies the first COUNT labelled images of 28x28 from one folder of IDX
# files to another, and starts over if there are fewer.
resize_idx() {
    local kind name header size file count
    count=$(printf '%08x' "$3" | sed 's/../\\x&/g')
    mkdir -p "$2"
    for kind in "images-idx3 16 784" "labels-idx1 8 1"; do
        read -r name header size <<<"$kind"
        file=$2/train-$name-ubyte
        zcat --force "$1/train-$name-ubyte"* >"$file.whole"
        head -c "$header" "$file.whole" >"$file"
        printf '%b' "$count" | dd of="$file" bs=1 seek=4 conv=notrunc status=none
        while (($(stat -c %s "$file") < header + $3 * size)); do
            tail -c +$((header + 1)) "$file.whole" >>"$file"
        done
        truncate -s $((header + $3 * size)) "$file"
        rm "$file.whole"
    done
}
