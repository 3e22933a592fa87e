// Winograd's F(4×4, 3×3): each transform is out = matrix · in · matrixᵀ, on variables named by row and column.

#macro sandwich(matrix)
#set rows = range(matrix | length)
#set columns = range(matrix[0] | length)
#for i in rows
#for j in columns
    let half_{{ i }}_{{ j }} = {% for k in columns if matrix[i][k] %}{{ " + " if not loop.first }}{{ matrix[i][k] }} * in_{{ k }}_{{ j }}{% endfor %};
#endfor
#for j in rows
    let out_{{ i }}_{{ j }} = {% for k in columns if matrix[j][k] %}{{ " + " if not loop.first }}{{ matrix[j][k] }} * half_{{ i }}_{{ k }}{% endfor %};
#endfor
#endfor
#endmacro

// Sets `in` to one item of each of the source's 36 planes.
#macro read_planes()
#for plane in range(36)
    let in_{{ plane // 6 }}_{{ plane % 6 }} = source({{ plane }} * ITEMS + item);
#endfor
#endmacro
